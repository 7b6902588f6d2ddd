"""From a repository to two built checkouts. It is only ever read: whatever git must write goes to the cache."""
