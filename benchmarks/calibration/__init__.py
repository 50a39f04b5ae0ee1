"""Do the default intervals and tests hold their level, where features meet too?"""
