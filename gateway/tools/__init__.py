"""Operations and Python functions become tools."""
