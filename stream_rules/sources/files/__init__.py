"""The one file reader: any order export into a batch of events. Start at `reader`."""
