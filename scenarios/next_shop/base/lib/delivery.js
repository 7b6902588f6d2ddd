export async function fetchDelivery(sku) {
  const response = await fetch(`/api/delivery?sku=${sku}`);
  return (await response.json()).days;
}
