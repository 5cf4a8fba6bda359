"""Agent programs' hooks: what they say, how to answer them, and the local record of it.

A hook runs on every turn and tool call, so these modules use the standard library alone and avoid its slow imports,
`dataclasses` above all.
"""
