"""A model that runs inside this process, on llama.cpp. This needs the extra `local`.

All Agents and threads share one loaded model, which serves one request at a time and stays until exit. Loading holds
the GIL for a few seconds. Images are replaced by a note.

The cache folder has `models/`, which work offline; to get a newer version, delete the model's folder. `prompts/` holds
what each small model has read of its prompt. That can be a few hundred MB, and is safe to delete.
"""
