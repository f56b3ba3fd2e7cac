"""The tools that fetch pages, search the web and get the weather, and the guard on where they may go."""
