renderAbout();
renderTotals();
renderHistogram();
renderTable();
enableRecordLinks();
renderSelectedRecords().then(() => setTimeout(getSearchIndex));
