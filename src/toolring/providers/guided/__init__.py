"""Guided mode, which helps small models to call tools by constraining the form of their replies."""
