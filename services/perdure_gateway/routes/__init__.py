"""The routes. Each router is named for the permission that its routes need."""
