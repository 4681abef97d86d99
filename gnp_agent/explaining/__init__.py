"""What a policy does and why: traces, rules, routes, and the exported file."""
