"""Small helpers that know nothing of agents: threads, event loops, forks, files, JSON and keys.

Any part of toolring may import them. They import nothing from toolring but `errors`.
"""
