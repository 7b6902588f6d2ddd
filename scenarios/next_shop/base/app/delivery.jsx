"use client";

import { useEffect, useState } from "react";
import { fetchDelivery } from "../lib/delivery";

async function describeDelivery(sku) {
  try {
    return `Arrives in ${await fetchDelivery(sku)} days`;
  } catch {
    return "Delivery unknown";
  }
}

export default function Delivery({ sku }) {
  const [text, setText] = useState(null);
  useEffect(() => void describeDelivery(sku).then(setText), [sku]);
  return text && <p id="delivery">{text}</p>;
}
