import { query } from "./db";

export async function describeStock(sku, retries = 2) {
  try {
    return `${await query(sku)} in stock`;
  } catch (error) {
    return error.code === "ECONNRESET" && retries ? describeStock(sku, retries - 1) : "Stock unknown";
  }
}
