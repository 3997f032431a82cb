from perdure_ledger.signing import signer_of

KEY, OTHER_KEY = "1" * 64, "2" * 64
SIGNER, OTHER = signer_of(KEY), signer_of(OTHER_KEY)
