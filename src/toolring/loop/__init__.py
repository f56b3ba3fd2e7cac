"""The tool-calling loop. Start with turn.py, which has its four stations.

It knows no provider, store or interface by name.
"""
