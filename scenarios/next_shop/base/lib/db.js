const STOCK = { tea: 42, jam: 7 };

export async function query(sku) {
  if (!(sku in STOCK)) throw new RangeError(`no such item: ${sku}`);
  return STOCK[sku];
}
