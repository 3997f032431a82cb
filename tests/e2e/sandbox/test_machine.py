"""One real VM for all that does not end it, since a boot takes seconds."""

import asyncio
import io
import sys

import psutil
import pytest

from perdure_contracts import limits
from perdure_contracts.problems import Refusal
from perdure_contracts.sandbox import Close, Read, Run
from perdure_sandbox.vm.parcel import Given
from perdure_sandbox.vm.sandboxes import Sandboxes
from tests.support.waiting import eventually

pytestmark = [pytest.mark.full, pytest.mark.timeout(600)]

SUM = b"print(sum(map(int, open('a b.txt'))), file=open('sum', 'w'))"


def given(path, content):
    return Given(path, io.BytesIO(content), len(content))


def qemus(parent=None):
    return [child for child in psutil.Process(parent).children() if "qemu" in child.name()]


async def test_a_vm_works_on_its_files_and_has_nothing_of_the_host(
    image, listener, tmp_path, monkeypatch
):
    monkeypatch.setenv("A_HOST_VARIABLE", "1")
    (tmp_path / "secret").write_text("of the host")
    sandboxes = Sandboxes()
    files = [given("/a/a b.txt", b"1\n2\n39\n"), given("empty", b""), given("/b/sum.py", SUM)]
    opened = await sandboxes.open("ann", files, hosts=())

    async def run(command, timeout=300):
        asked = Run(sandbox=opened.sandbox, command=command, timeout=timeout)
        return await sandboxes.run("ann", asked)

    async def read(name, offset=0, owner="ann"):
        return await sandboxes.read(owner, Read(sandbox=opened.sandbox, name=name, offset=offset))

    try:
        assert opened.files == ["/work/a b.txt", "/work/empty", "/work/sum.py"]
        ran = await run("python sum.py; yes | head -1; echo b > /dev/stderr; exit 3")
        assert (ran.exit_code, ran.stdout, ran.stderr) == (3, "y\n", "b\n")
        assert (await read("sum")).text == "42\n"

        ran = await run(f"""cat {tmp_path}/secret; ls {__file__}; env | grep HOST; ls /sys/class/net
            for h in 127.0.0.1 10.0.2.2; do : > /dev/tcp/$h/{listener} && echo reached; done""")
        assert ran.stdout == "lo\n"
        assert "Network is unreachable" in ran.stderr

        ran = await run("free -b | awk '/Mem/ {print $2}'; df -B1 /work /tmp | awk '{print $2}'")
        memory, _, *disks = ran.stdout.split()
        assert int(memory) <= limits.SANDBOX_MEMORY_BYTES
        assert [int(disk) <= limits.SANDBOX_DISK_BYTES for disk in disks] == [True, True]
        ran = await run("sleep 1000 & sleep 1000", timeout=0.5)
        assert (ran.timed_out, ran.exit_code) == (True, 137)
        ran = await run("pidof sleep; kill -9 1; head -c 300000 /dev/zero; sleep 1000 &")
        assert (ran.stdout, ran.truncated) == ("\0" * limits.SANDBOX_OUTPUT_BYTES, True)

        await run("mkfifo pipe; echo -n aé€ > text")
        monkeypatch.setattr(limits, "SANDBOX_READ_BYTES", 4)
        pages = await read("text"), await read("text", 3)
        assert [(page.text, page.next_offset) for page in pages] == [("aé", 3), ("€", None)]
        for name, said in {"missing": "No such file", "pipe": "not a file"}.items():
            with pytest.raises(Refusal, match=said):
                await read(name)
        with pytest.raises(Refusal, match="No sandbox"):
            await read("sum", owner="bob")
        await sandboxes.close("bob", Close(sandbox=opened.sandbox))
        assert len(qemus()) == 1

        monkeypatch.setattr(limits, "SANDBOX_IDLE_SECONDS", 0)
        await read("sum")
        await eventually(lambda: not qemus(), "the unused VM's end")
    finally:
        await sandboxes.close_all()


async def test_a_cancelled_boot_leaves_no_vm(image):
    opening = asyncio.create_task(Sandboxes().open("ann", [], ()))
    await eventually(qemus)
    opening.cancel()
    await eventually(lambda: not qemus(), "its end")


async def test_no_vm_outlives_a_killed_holder(image):
    code = "import asyncio, perdure_sandbox.vm.sandboxes as m\n"
    code += "asyncio.run(m.Sandboxes().open('', [], ()))"
    holder = await asyncio.create_subprocess_exec(sys.executable, "-c", code)
    [qemu] = await eventually(lambda: qemus(holder.pid))
    qemu.suspend()  # So that only the kernel can end it.
    holder.kill()
    await holder.wait()
    await eventually(lambda: not qemu.is_running() or qemu.status() == psutil.STATUS_ZOMBIE)
