"""One function per table: load its inputs, call the core, and yield each month's rows."""
