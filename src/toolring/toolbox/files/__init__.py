"""The file tools. They work alike on a session's virtual files and on a real folder, and can be undone."""
