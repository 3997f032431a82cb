"""`perdure guard install`: what goes in which file (`sites`), and doing and undoing it (`plan`)."""
