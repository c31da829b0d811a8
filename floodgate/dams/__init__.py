"""A basin and a record for any dam in ResOpsUS, derived from how the dam was run.

`catalog` finds its file, `slips` and `mending` make a sound record of it, `operation` derives the basin, and
`trial` checks that the two make fair tasks.
"""
