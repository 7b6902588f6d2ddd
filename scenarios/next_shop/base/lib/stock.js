import { query } from "./db";

export async function describeStock(sku) {
  try {
    return `${await query(sku)} in stock`;
  } catch {
    return "Stock unknown";
  }
}
