export const metadata = { title: "Tea shop", icons: "data:," };

export default function Layout({ children }) {
  return (
    <html lang="en">
      <body style={{ font: "20px/1.5 sans-serif", margin: "2em" }}>{children}</body>
    </html>
  );
}
