-- Every writer locks a row of org_counters first, so this order waits for them and cannot deadlock with them.
LOCK TABLE org_counters, arauto_format, installation, events;
