"""One file a pitfall. Each check is a function from a AuditContext to a Finding."""
