"""The moderators' console and the HTTP endpoint."""
