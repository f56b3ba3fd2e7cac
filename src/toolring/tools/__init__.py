"""Tools: reading them from functions, checking their arguments, and the executor through which every call runs."""
