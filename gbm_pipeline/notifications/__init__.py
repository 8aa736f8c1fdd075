"""Tells people of failures, alarms and each month's result.

`news` words them, `outbox` sends each once, and `delivery` hands them to Apprise.
"""
