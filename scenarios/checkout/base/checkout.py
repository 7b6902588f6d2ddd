"""Pay for an order: checkout.py ORDER CENTS."""

import sys

from payments import charge

order, cents = sys.argv[1:]
print(f"Paid {charge(order, int(cents))['amount'] / 100:.2f} for {order}.")
