"""A Slack bot whose agents split a goal into a durable tree of agents and teammates."""
