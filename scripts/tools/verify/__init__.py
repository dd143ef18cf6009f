"""The check of a new machine or back end against known digests."""
