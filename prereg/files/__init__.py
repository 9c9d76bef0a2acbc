"""Bytes on disk: decoding what people save, strict JSON, size limits and atomic writes."""
