"""Prices, budgets, and the bill that says which tool result cost what. All of it is computed from a journal."""
