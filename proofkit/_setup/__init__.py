"""What a new user starts from: the sample app as a repository, and a first scenario for their own app."""
