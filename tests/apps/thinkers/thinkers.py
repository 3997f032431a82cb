"""Agent frameworks and providers' SDKs inside an agent. Each is imported in mid-turn."""

import asyncio
import functools
import uuid

import perdure

KEY = perdure.secret("model")


@perdure.tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@perdure.tool
async def shout(text: str) -> str:
    """Say it louder."""
    if not text:
        raise type("ModelRetry", (Exception,), {})("Give me some text.")
    return text.upper()


@perdure.tool
async def launch() -> str:
    """The card does not allow this one."""
    return "launched"


def whisper(text: str) -> str:
    """A plain function, which both frameworks would run in a thread."""
    return text.lower()


TOOLS = [add, shout, launch, whisper]


@functools.cache  # Shared by a worker's agents, as one at the top of a module is.
def pydantic_agent(url):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(base_url=url, api_key=KEY)
    return Agent(OpenAIChatModel("scripted", provider=provider), tools=TOOLS)


@functools.cache
def sdk_agent(url):
    from agents import Agent, OpenAIChatCompletionsModel, function_tool
    from openai import AsyncOpenAI

    model = OpenAIChatCompletionsModel("scripted", AsyncOpenAI(base_url=url, api_key=KEY))
    return Agent("thinker", model=model, tools=[function_tool(tool) for tool in TOOLS])


@perdure.agent
class Thinker:
    def __init__(self):
        self.drawn = []

    async def pydantic_ai(self, url: str, stream: bool = False):
        if not stream:
            run = await pydantic_agent(url).run("Go")
            await self._draw(run.run_id)
            return run.output
        async with pydantic_agent(url).run_stream("Go") as run:
            return "".join([text async for text in run.stream_text(delta=True)])

    async def agents_sdk(self, url: str, stream: bool = False):
        from agents import Runner

        if stream:
            run = Runner.run_streamed(sdk_agent(url), "Go")
            async for _ in run.stream_events():
                pass
        else:
            run = await Runner.run(sdk_agent(url), "Go")
        await self._draw("")
        return run.final_output

    async def directly(self, sdk: str, url: str):
        ask = {"model": "scripted", "messages": [{"role": "user", "content": "Go"}]}
        try:
            if sdk == "openai":
                from openai import AsyncOpenAI

                client = AsyncOpenAI(base_url=url, api_key=KEY)
                return (await client.chat.completions.create(**ask)).choices[0].message.content
            from anthropic import AsyncAnthropic

            client = AsyncAnthropic(base_url=url, api_key=KEY)
            return (await client.messages.create(max_tokens=9, **ask)).content[0].text
        except perdure.Denied as denial:
            return f"Denied: {denial}"

    async def recall(self):
        return self.drawn

    async def _draw(self, run_id):
        """Whatever a library's first use in a process could shift."""
        task = asyncio.create_task(asyncio.sleep(0))
        self.drawn.append([str(uuid.uuid4()), run_id, task.get_name()])
        await task
