REPLIES = {"Hello!": ["Hello. How can I help?"]}
