"""`expman check`. It submits a real run, so it stands above the manager."""
