"""Location of the slots in a record, from labrc's pilots or, in a recording without pilots, from the drive.

Both methods fit a `Pattern` and return a `SlotGrid`.
"""
