"""Runs an app with no servers, on the replay core that executors use. See docs/testing.md.

async def test_the_parcel_is_cut_once(perdure_app):
    async def scenario(app):
        return await app.agent(ParcelAgent, "p1").run()

    report = await perdure_app("examples/parcel").crash_everywhere(scenario)
    assert report.cuts == 1
"""

from perdure.testing._app import App
from perdure.testing._errors import Diverged, Hang, NotCrashProof
from perdure.testing._views import HeldCall, LoggedCall

__all__ = ["App", "Diverged", "Hang", "HeldCall", "LoggedCall", "NotCrashProof"]
