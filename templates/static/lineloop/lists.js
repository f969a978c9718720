// Labels each cell of a list with its column's name, for phones, on which admin.css hides the table's header.

const table = document.getElementById("result_list");
const names = [...(table?.tHead.rows[0].cells ?? [])].map((cell) => cell.querySelector(".text").textContent.trim());

for (const row of table?.tBodies[0].rows ?? []) {
  for (const cell of row.cells) {
    if (names[cell.cellIndex]) cell.dataset.label = names[cell.cellIndex];
    cell.classList.toggle("is-empty", !cell.children.length && ["", "-"].includes(cell.textContent.trim()));
  }
}
