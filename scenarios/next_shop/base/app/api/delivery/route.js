export function GET() {
  return Response.json({ days: 2 });
}
