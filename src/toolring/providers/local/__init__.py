"""A model that runs inside this process, on llama.cpp. This needs the extra `local`."""
