"""The parcel mission: drives examples/parcel from outside, as any user's script could."""
