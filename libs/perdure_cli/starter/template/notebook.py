"""An agent that keeps notes. Kill the stack at any moment, and it carries on where it was."""

import perdure


@perdure.tool
def write_down(note: str) -> None:
    """A tool is where effects happen. Once a call has finished, it is never run again."""
    with perdure.path("/workspace/notes.txt").open("a", encoding="utf-8") as notes:
        notes.write(f"{note}\n")


@perdure.agent
class Notebook:
    """Keeps notes. Each name is an agent with its own state, files and log."""

    def __init__(self, name: str) -> None:
        self.notes: list[str] = []

    async def add(self, note: str) -> int:
        """Add a note, and return how many there are."""
        await write_down(note=note)
        self.notes.append(note)
        return len(self.notes)

    async def read(self) -> list[str]:
        """All the notes, oldest first."""
        return self.notes
