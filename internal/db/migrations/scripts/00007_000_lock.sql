-- Nodes of format 2 must finish their transactions before any table changes.
{STOP NODES}
