"""The only importer of aiokafka. The rest gets our own records and exceptions."""
