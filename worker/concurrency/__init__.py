"""Background tasks, change notification and watching of folders."""
