REPLIES = {"longest river": ["The Nile."]}
