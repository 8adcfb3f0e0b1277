"""Agent Skills as tools. The format: https://agentskills.io/specification"""
