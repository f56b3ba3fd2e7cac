"""The file tools. They work alike on a session's virtual files and on a real folder, and can be undone.

Start with `tools`, which holds those that read, and `changing`, which holds those that write. Both work through a
`Workspace`, which `virtual` and `folder` implement.
"""
