nodes:
  paper: {file: papers.csv, id: id, text: title, metadata: [year]}
  author: {file: authors.csv, id: id, keep: name}
  venue: {file: venues.csv, id: id, text: name}
edges:
  - {file: writes.csv, from: author, to: paper, columns: [author_id, paper_id]}
  - {file: papers.csv, from: paper, to: venue, columns: [id, venue_id], name: appears_in}
