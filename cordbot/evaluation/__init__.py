"""`cordbot eval`: does a real model, given our prompts and tools, do what the protocol means it to?"""
