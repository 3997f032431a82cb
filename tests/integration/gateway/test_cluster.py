import httpx

from perdure_contracts.names import SHARDS
from tests.support.waiting import eventually


async def replicas(web, service, url=""):
    cluster = (await web.get(f"{url}/v1/cluster")).json()
    return next(one["replicas"] for one in cluster["services"] if one["service"] == service)


async def test_each_gateway_knows_every_replica_and_hears_of_one_that_stops(web, run_gateway):
    async def gateways(url=""):
        return {one["replica"]: one["state"] for one in await replicas(web, "gateway", url)}

    async def agree():
        mine, theirs = await gateways(), await gateways(second.url)
        return mine == theirs and list(mine.values()) == ["ready", "ready"]

    async def one_has_stopped():
        return list((await gateways()).values()) == ["ready", "stopped"]

    with run_gateway() as second:
        await eventually(agree)
        [oplog] = await eventually(lambda: replicas(web, "oplog", second.url))
        assert oplog["load"]["memory"] > 10_000_000
    await eventually(one_has_stopped)


async def test_the_cluster_shows_who_owns_each_shard(web, executor):
    async def is_owned():
        return (await web.get("/v1/cluster")).json()["shards"] == ["e"] * SHARDS

    await eventually(is_owned)


async def test_the_console_is_one_document_and_its_own_files_and_nothing_else(gateway):
    async with httpx.AsyncClient(base_url=gateway.url, trust_env=False) as web:
        assert (await web.get("/")).headers["Location"] == "/console/"
        document = await web.get("/console/")
        assert document.headers["Content-Type"].startswith("text/html")
        assert (await web.get("/console/agents/shop/Clerk/app.js")).text == document.text
        script = await web.get("/console/static/app.js")
        assert script.headers["Content-Type"].startswith("text/javascript")
        for name in ("missing.js", "pages", "x" * 300 + ".js", "%00.js", "../api.py", __file__):
            target = {"target": f"/console/static/{name}".encode()}
            assert (await web.get("/", extensions=target)).status_code == 404
