"""A stand-in for the vendors' model APIs: Anthropic Messages, OpenAI Responses, chat completions and Gemini.

It runs as a process of its own, in a network namespace that the tests can't reach, so they steer it through files.
"""
