import { describeStock } from "../lib/stock";
import Delivery from "./delivery";

export const dynamic = "force-dynamic";

export default async function Tea() {
  return (
    <main>
      <h1>Tea</h1>
      <p id="stock">{await describeStock("tea")}</p>
      <Delivery sku="tea" />
    </main>
  );
}
