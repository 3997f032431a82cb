"""One module for each group of commands, imported when `app.COMMANDS` leads to it."""
