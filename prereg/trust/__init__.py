"""Keys, signatures and timestamps. Every check is made on stored bytes, never on re-serialised ones."""
