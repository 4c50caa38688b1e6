"""From bytes to tables, a module for each format."""
